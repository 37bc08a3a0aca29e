"""The standard interfaces: PettingZoo's AEC, and Gymnasium's single and vector views."""
