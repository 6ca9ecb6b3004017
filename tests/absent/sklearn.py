raise ModuleNotFoundError(f"{__name__} is hidden from this process", name=__name__)
