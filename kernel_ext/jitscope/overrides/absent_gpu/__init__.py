"""Under `--target`, has Dynamo trace CPU tensors as it would trace them on a GPU."""
