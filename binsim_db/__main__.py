from binsim_db.cli.main import main

main()
