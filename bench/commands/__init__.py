"""One module for each public function of `shipbench`, named after its command."""
