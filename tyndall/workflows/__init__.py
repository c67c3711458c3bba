"""One folder a method, and what they share: the job machinery and reports."""
