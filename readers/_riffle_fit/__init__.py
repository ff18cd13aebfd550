"""The parts of riffle_writer. They are no API, and can change in any release."""
