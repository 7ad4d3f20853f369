//! Pure statistics for deciding on noisy scores.
