"""The file formats of FOS, the program of Carne, Peoples, Guo, Feng, Han and Ruan (2024)."""
