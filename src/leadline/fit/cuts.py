from leadline.fit.shrink.cuts import Count, opening

__all__ = ["Count", "opening"]
