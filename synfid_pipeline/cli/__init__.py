"""The `synfid` command."""
