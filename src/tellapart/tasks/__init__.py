"""What participants do: design spaces, simulation, enumeration and likelihoods."""
