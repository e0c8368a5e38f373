"""What the patches of KerasHub put in place. `patches.table` lists them."""
