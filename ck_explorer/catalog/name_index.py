class NameIndex:
    pass
