from teamport.cli import main

main(prog_name="teamport")
