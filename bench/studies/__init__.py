"""A study is data: its schema, its file and the built-in ones."""
