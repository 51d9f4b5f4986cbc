"""Studies with people: what they are asked, what they answer, and the web page between."""
