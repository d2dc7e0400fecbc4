from leyden.cli import main

if __name__ == "__main__":  # a spawned loader worker imports this file again
    raise SystemExit(main())
