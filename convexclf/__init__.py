"""convexclf"""
