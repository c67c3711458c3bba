from benchmarks import kernels, surrogate

kernels.main()
surrogate.main()
