//! Keys: their grammar, their types, and an encoding whose byte order is the wanted order.
