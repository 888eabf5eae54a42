"""How a data set holds each measurement once. `merge` explains the method."""
