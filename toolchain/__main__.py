from mcplet.toolchain.cli import main

main()
