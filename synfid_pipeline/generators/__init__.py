"""Where synthetic tables come from: commands, references and the simulator."""
