from racecar_rl.cli.main import main

main()
