//! Reading a Llama model's tensors by name.

use candle_core::DType;
use candle_core::safetensors::MmapedSafetensors;
use half::f16;

use super::cpu::Cpu;
use super::matrix::Matrix;
use crate::files::Weights;
use crate::{Error, Result};

/// The tensors under one prefix. Dropping it unmaps the pages that were read, which keeps the
/// peak of memory near the size of the quantised model.
pub struct Tensors<'a> {
    weights: &'a Weights,
    mapped: MmapedSafetensors,
    prefix: String,
}

impl<'a> Tensors<'a> {
    pub fn open(weights: &'a Weights, prefix: String) -> Result<Self> {
        Ok(Self { weights, mapped: weights.map()?, prefix })
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        let shape = [length];
        let read_row = self.rows(name, &shape)?;
        let mut numbers = vec![0.0; length];
        read_row(0, &mut numbers);
        Ok(numbers)
    }

    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
        Ok(Matrix::new(Cpu::best(), rows, columns, self.rows(name, &[rows, columns])?))
    }

    /// A function that fills a buffer with the row of a given index.
    fn rows(&self, name: &str, shape: &[usize]) -> Result<impl Fn(usize, &mut [f32]) + Sync> {
        let name = format!("{}{name}.weight", self.prefix);
        let tensor = self.mapped.get(&name).map_err(|why| self.weights.unreadable(why))?;
        let read: fn(&[u8], usize, &mut [f32]) = match DType::try_from(tensor.dtype()) {
            Ok(DType::BF16) => |bytes, row, numbers| {
                decode(bytes, row, numbers, |bytes| {
                    f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)
                })
            },
            Ok(DType::F16) => {
                |bytes, row, numbers| decode(bytes, row, numbers, |bytes| f16::from_le_bytes(bytes).into())
            }
            Ok(DType::F32) => |bytes, row, numbers| decode(bytes, row, numbers, f32::from_le_bytes),
            _ => {
                return Err(Error::Unsupported(format!(
                    "{name} is {}, not BF16, F16 or F32",
                    tensor.dtype()
                )));
            }
        };
        if tensor.shape() != shape {
            let found = tensor.shape();
            return Err(self
                .weights
                .unreadable(format!("{name} has the shape {found:?}, but config.json implies {shape:?}")));
        }
        let bytes = tensor.data();
        Ok(move |row, numbers: &mut [f32]| read(bytes, row, numbers))
    }
}

fn decode<const WIDTH: usize>(
    bytes: &[u8],
    row: usize,
    numbers: &mut [f32],
    number: impl Fn([u8; WIDTH]) -> f32,
) {
    let stored = &bytes.as_chunks().0[row * numbers.len()..];
    numbers.iter_mut().zip(stored).for_each(|(slot, &bytes)| *slot = number(bytes));
}
