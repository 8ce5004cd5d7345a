"""`jaxsim demo`: gradient descent teaches a robot to run."""
