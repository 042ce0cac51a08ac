"""Find the experiment that best tells your models apart."""
