"""synfid.yaml as validated models."""
