//! `pytorch_model.bin`, read as data: nothing in it is run.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::pickle::{Object, PthTensors, Stack, TensorInfo};
use candle_core::{Context, DType, Device, Result, Tensor, bail};

/// How a file from before PyTorch 1.6 starts. Later ones are zip archives.
const FLAT_START: &[u8; 15] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

pub enum Pickled {
    Zipped(PthTensors),
    /// `starts` says where in the file each storage lies.
    Flat {
        path: PathBuf,
        arrays: HashMap<String, TensorInfo>,
        starts: HashMap<String, u64>,
    },
}

impl Pickled {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut file, mut start) = (BufReader::new(File::open(path)?), [0; FLAT_START.len()]);
        file.read_exact(&mut start)?;
        if start != *FLAT_START {
            return PthTensors::new(path, None).map(Self::Zipped);
        }
        let mut next = || {
            let mut stack = Stack::empty();
            stack.read_loop(&mut file).and_then(|()| stack.finalize())
        };
        let (_version, _system, Object::Dict(entries), Object::List(order)) = (next()?, next()?, next()?, next()?)
        else {
            bail!("it holds no table of arrays")
        };
        let mut arrays = HashMap::new();
        for (name, entry) in entries {
            arrays.extend(entry.into_tensor_info(name, Path::new(""))?.map(|info| (info.name.clone(), info)));
        }
        // The storages follow in this order, each after eight bytes of its length.
        let (mut starts, mut end) = (HashMap::new(), file.stream_position()?);
        for key in order {
            let key = key.unicode()?;
            let info = arrays
                .values()
                .find(|info| info.path.rsplit('/').next() == Some(&key))
                .context("a storage has no array")?;
            let start = end.saturating_add(8);
            starts.insert(info.path.clone(), start);
            end = start.saturating_add(info.storage_size.saturating_mul(info.dtype.size_in_bytes()) as u64);
        }
        if end > path.metadata()?.len() {
            bail!("the file is cut short")
        }
        Ok(Self::Flat { path: path.into(), arrays, starts })
    }

    pub fn arrays(&self) -> &HashMap<String, TensorInfo> {
        match self {
            Self::Zipped(archive) => archive.tensor_infos(),
            Self::Flat { arrays, .. } => arrays,
        }
    }

    /// One of `arrays`.
    pub fn read(&self, name: &str) -> Result<Vec<f32>> {
        let tensor = match self {
            Self::Zipped(archive) => archive.get(name)?.context("it is missing")?,
            Self::Flat { path, arrays, starts } => {
                let TensorInfo { dtype, layout, path: storage, .. } = &arrays[name];
                // Checkpoints converted from TensorFlow hold their matrices transposed.
                let is_transposed = layout.dims().len() == 2 && layout.is_fortran_contiguous();
                if !layout.is_contiguous() && !is_transposed {
                    bail!("its numbers are not adjacent")
                }
                let (mut file, mut bytes) =
                    (File::open(path)?, vec![0; layout.shape().elem_count() * dtype.size_in_bytes()]);
                file.seek(SeekFrom::Start(
                    starts.get(storage).context("it has no storage")? + layout.start_offset() as u64,
                ))?;
                file.read_exact(&mut bytes)?;
                let stored = |shape: &[usize]| Tensor::from_raw_buffer(&bytes, *dtype, shape, &Device::Cpu);
                if is_transposed { stored(&[layout.dims()[1], layout.dims()[0]])?.t()? } else { stored(layout.dims())? }
            }
        };
        tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
    }
}
