"""Reading finished runs: statistics, reports and exports."""
