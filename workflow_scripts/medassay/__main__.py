from medassay.cli import main

raise SystemExit(main())
