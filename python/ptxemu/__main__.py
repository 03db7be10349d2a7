from ptxemu._installation import run_command

run_command()
