from profiler.cli.main import main

main(prog_name="symprof")
