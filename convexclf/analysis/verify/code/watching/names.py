"""What people call things. A name says what to try first, and which variable is w or b where no scores show that."""

import re

LIKE_W = re.compile(r"(^|[._'])(w|W|weights?|theta|beta|coefs?|coefficients|params?|kernel)_?('\])?$")
LIKE_B = re.compile(r"(^|[.'])_?(b|B|bias|biases|intercept|offset|(w|b|theta|beta)_?0)_?('\])?$")
LIKE_LABELS = re.compile(r"(self\.)?(y|Y|label|target|sign)")
LIKE_A_STEP = re.compile(r"lr|eta|step|rate|alpha|sched|decay|gamma", re.IGNORECASE)
LIKE_A_LOSS = re.compile(r"loss|cost|objective|\bJ\b", re.IGNORECASE)
