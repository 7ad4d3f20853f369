//! Choosing vector instructions at run time, so that a plain build is fast and runs anywhere.

/// An instruction set that this processor has. Only [`Cpu::all`] makes one.
#[derive(Debug, Clone, Copy)]
pub struct Cpu(Level);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Level {
    /// What the target always has, which on arm64 includes NEON.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
}

impl Cpu {
    /// The usable instruction sets, slowest first.
    pub fn all() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let optional = [
            is_x86_feature_detected!("avx2").then_some(Level::Avx2),
            is_x86_feature_detected!("avx512vnni").then_some(Level::Avx512Vnni),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let optional = [None];
        [Level::Baseline].into_iter().chain(optional.into_iter().flatten()).map(Self)
    }

    pub fn best() -> Self {
        Self::all().last().unwrap_or(Self(Level::Baseline))
    }

    #[cfg(target_arch = "x86_64")]
    pub fn has_avx2(self) -> bool {
        self.0 == Level::Avx2
    }

    #[cfg(target_arch = "x86_64")]
    pub fn has_avx512_vnni(self) -> bool {
        self.0 == Level::Avx512Vnni
    }

    /// Runs plain Rust compiled for this instruction set. That reaches only inlined code, so
    /// `work` and what it calls are marked `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            Level::Baseline => work(),
            // SAFETY: `all` found the feature.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: `all` found the feature.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512Vnni => unsafe { with_avx512(work) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vnni")]
fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}
