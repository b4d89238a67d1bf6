"""What all clients of outside services share."""
