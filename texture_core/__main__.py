from texture_core.cli import main

main()
