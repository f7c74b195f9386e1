"""Words for what `--time` measured."""
