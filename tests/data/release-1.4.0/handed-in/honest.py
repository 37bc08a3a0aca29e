def policy(observations, masks):
    return masks.argmax(axis=1)
