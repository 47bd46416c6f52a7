"""The flags and the help of each family of commands, which load without the commands."""
