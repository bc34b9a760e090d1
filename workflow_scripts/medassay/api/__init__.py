"""The functions that `medassay` offers by name. Their modules are private."""
