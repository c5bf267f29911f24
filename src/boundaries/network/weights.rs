//! Loads a network from a safetensors file. The tensors' names and shapes define its architecture.

use std::fmt::Display;

use safetensors::{Dtype, SafeTensors};

use super::input::INPUT_CHANNEL_COUNT;
use super::layer::{Convolution, ConvolutionConfig};
use super::{DecoderStage, Network};
use crate::{Error, Result, memory};

/// The metadata key that identifies a boundary network. Its value is the format version.
const FORMAT_KEY: &str = "partita_boundary_network";
const FORMAT_VERSION: &str = "1";

// These limits bound the memory usage of a tile.
const MAX_LEVELS: usize = 6;
const MAX_LAYERS_PER_LEVEL: usize = 8;
const MAX_CHANNELS: usize = 256;

const HIDDEN_CONFIG: ConvolutionConfig =
    ConvolutionConfig { kernel_size: 3, stride: 1, has_relu: true };
const DOWNSAMPLING_CONFIG: ConvolutionConfig = ConvolutionConfig { stride: 2, ..HIDDEN_CONFIG };
const HEAD_CONFIG: ConvolutionConfig = ConvolutionConfig { has_relu: false, ..HIDDEN_CONFIG };
const PROJECTION_CONFIG: ConvolutionConfig = ConvolutionConfig { kernel_size: 1, ..HEAD_CONFIG };

pub(super) fn load_network(bytes: &[u8]) -> Result<Network> {
    let mut reader = TensorReader::new(bytes)?;
    let (encoder, level_channels) = read_encoder(&mut reader)?;
    let decoder = read_decoder(&mut reader, &level_channels)?;
    let head = reader.read_layer("head", HEAD_CONFIG, level_channels[0], Some(4))?;
    match reader.unread_names.iter().min() {
        None => Ok(Network { encoder, decoder, head }),
        Some(name) => Err(create_model_error(
            format_args!("a file with the unexpected tensor {name:?}"),
            format_args!(
                "a network of up to {MAX_LEVELS} levels of up to {MAX_LAYERS_PER_LEVEL} layers"
            ),
        )),
    }
}

/// Returns the layers and the output channel count of each encoder level. There is at least one.
fn read_encoder(reader: &mut TensorReader) -> Result<(Vec<Vec<Convolution>>, Vec<usize>)> {
    let mut encoder = Vec::new();
    let mut level_channels = Vec::new();
    let mut channel_count = INPUT_CHANNEL_COUNT;
    for level in 0..MAX_LEVELS {
        let mut layers = Vec::new();
        for index in 0..MAX_LAYERS_PER_LEVEL {
            let name = format!("down.{level}.{index}");
            let is_required = level == 0 && index == 0;
            if !is_required && !reader.has_layer(&name) {
                break;
            }
            let config = if level > 0 && index == 0 { DOWNSAMPLING_CONFIG } else { HIDDEN_CONFIG };
            let layer = reader.read_layer(&name, config, channel_count, None)?;
            channel_count = layer.output_channels();
            layers.push(layer);
        }
        if layers.is_empty() {
            break;
        }
        encoder.push(layers);
        level_channels.push(channel_count);
    }
    Ok((encoder, level_channels))
}

/// Returns the decoder's stages, from the coarsest level to the finest.
fn read_decoder(reader: &mut TensorReader, level_channels: &[usize]) -> Result<Vec<DecoderStage>> {
    let mut decoder = Vec::new();
    for (level, &[channels, coarse_channels]) in level_channels.array_windows().enumerate().rev() {
        let name = format!("project.{level}");
        let projection =
            reader.read_layer(&name, PROJECTION_CONFIG, coarse_channels, Some(channels))?;
        let name = format!("up.{level}");
        let fusion = reader.read_layer(&name, HIDDEN_CONFIG, channels, Some(channels))?;
        decoder.push(DecoderStage { projection, fusion });
    }
    Ok(decoder)
}

/// A parsed safetensors file that tracks which tensors have been read.
struct TensorReader<'a> {
    tensors: SafeTensors<'a>,
    unread_names: Vec<String>,
}

impl<'a> TensorReader<'a> {
    fn new(bytes: &'a [u8]) -> Result<Self> {
        let wrap_parse_error = |error| {
            create_model_error(format_args!("unreadable data ({error})"), "a safetensors file")
        };
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(wrap_parse_error)?;
        let version = header.metadata().as_ref().and_then(|entries| entries.get(FORMAT_KEY));
        let Some(version) = version else {
            return Err(create_model_error("another kind of model", "a boundary network"));
        };
        if version != FORMAT_VERSION {
            let expected = format_args!("in format version {FORMAT_VERSION}");
            return Err(create_model_error(format_args!("version {version}"), expected));
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(wrap_parse_error)?;
        let unread_names = tensors.names().into_iter().map(String::from).collect();
        Ok(Self { tensors, unread_names })
    }

    fn has_layer(&self, name: &str) -> bool {
        self.unread_names.contains(&format!("{name}.weight"))
    }

    /// Reads the layer `name`. `output_channels` defaults to the length of its bias.
    fn read_layer(
        &mut self,
        name: &str,
        config: ConvolutionConfig,
        input_channels: usize,
        output_channels: Option<usize>,
    ) -> Result<Convolution> {
        let bias_name = format!("{name}.bias");
        let bias_tensor = self.tensors.tensor(&bias_name).ok();
        let bias_len = bias_tensor.and_then(|tensor| tensor.shape().first().copied());
        let output_channels = output_channels.or(bias_len).unwrap_or(1);
        if !(1..=MAX_CHANNELS).contains(&output_channels) {
            return Err(create_model_error(
                format_args!("{output_channels} channels in {name}"),
                format_args!("a network with 1 to {MAX_CHANNELS} channels per layer"),
            ));
        }
        let bias = self.read_tensor(&bias_name, &[output_channels])?;
        let weight_shape =
            [output_channels, input_channels, config.kernel_size, config.kernel_size];
        let weights = self.read_tensor(&format!("{name}.weight"), &weight_shape)?;
        Convolution::new(config, input_channels, &weights, &bias)
    }

    /// Reads the tensor `name`, which must be finite `f32` of `expected_shape`.
    fn read_tensor(&mut self, name: &str, expected_shape: &[usize]) -> Result<Vec<f32>> {
        let Ok(tensor) = self.tensors.tensor(name) else {
            let actual = format_args!("a file without {name}");
            return Err(create_model_error(actual, "a complete network"));
        };
        if tensor.dtype() != Dtype::F32 || tensor.shape() != expected_shape {
            return Err(create_model_error(
                format_args!("{:?} {:?}", tensor.dtype(), tensor.shape()),
                format_args!("F32 {expected_shape:?} in {name}"),
            ));
        }
        let words = tensor.data().as_chunks().0;
        let values = memory::collect(words.iter().copied().map(f32::from_le_bytes))?;
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return Err(create_model_error(format_args!("{value} in {name}"), "finite"));
        }
        self.unread_names.retain(|unread_name| unread_name != name);
        Ok(values)
    }
}

/// Creates a validation error. `actual` is truncated, because it may quote the file at any length.
fn create_model_error(actual: impl Display, expected: impl Display) -> Error {
    Error::InvalidModel {
        actual: format!("{:.200}", actual.to_string()),
        expected: expected.to_string(),
    }
}
