"""The subcommands of `cmspop`. Each imports its job only when it runs, so that `--help` and refusals are quick."""
