"""One adapter per platform. Each translates requests and supplies the stores; none imports another."""
