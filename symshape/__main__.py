from symshape.cli.main import main

main(prog_name="symshape")
