"""The benchmark: `suites` declares the workloads, `runner` times them and `report` shows the results."""
