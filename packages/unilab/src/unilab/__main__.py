from unilab.cli.main import main

raise SystemExit(main())
