use numpy::ndarray::Array1;
use numpy::{IntoPyArray, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Array, shaped, slice};
use super::input::Input;
use super::runner::Runner;
use crate::regions::LabelView;
use crate::{Control, ImageView, Result, memory};

/// What `partita.regions._input.prepare_labels` returns.
#[derive(FromPyObject)]
struct LabelInput<'py> {
    ids: Ids<'py>,
    image: Option<Input<'py>>,
    spacing: Option<Vec<f64>>,
    runner: Runner,
}

#[derive(FromPyObject)]
enum Ids<'py> {
    I32(PyReadonlyArrayDyn<'py, i32>),
    I64(PyReadonlyArrayDyn<'py, i64>),
    U8(PyReadonlyArrayDyn<'py, u8>),
    U16(PyReadonlyArrayDyn<'py, u16>),
    U32(PyReadonlyArrayDyn<'py, u32>),
    U64(PyReadonlyArrayDyn<'py, u64>),
}

impl LabelInput<'_> {
    fn run<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&LabelView, Option<&ImageView>, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (labels, image) = (self.view()?, self.image.as_ref().map(Input::view).transpose()?);
        self.runner.run(py, |control| job(&labels, image.as_ref(), control))
    }

    fn view(&self) -> PyResult<LabelView<'_>> {
        let labels = match &self.ids {
            Ids::I32(ids) => LabelView::new(slice(ids)?, ids.shape()),
            Ids::I64(ids) => LabelView::new(slice(ids)?, ids.shape()),
            Ids::U8(ids) => LabelView::new(slice(ids)?, ids.shape()),
            Ids::U16(ids) => LabelView::new(slice(ids)?, ids.shape()),
            Ids::U32(ids) => LabelView::new(slice(ids)?, ids.shape()),
            Ids::U64(ids) => LabelView::new(slice(ids)?, ids.shape()),
        }?;
        Ok(match &self.spacing {
            Some(spacing) => labels.with_spacing(spacing)?,
            None => labels,
        })
    }

    /// As int64, unless they came as uint64.
    fn label_column<'py>(&self, py: Python<'py>, labels: &[i128]) -> PyResult<Bound<'py, PyAny>> {
        Ok(match self.ids {
            Ids::U64(_) => {
                memory::collect(labels.iter().map(|&id| id as u64))?.into_pyarray(py).into_any()
            }
            _ => memory::collect(labels.iter().map(|&id| id as i64))?.into_pyarray(py).into_any(),
        })
    }
}

fn integers<'py>(py: Python<'py>, values: &[u32]) -> PyResult<Array<'py, i64>> {
    shaped(py, memory::collect(values.iter().map(|&value| value.into()))?, &[values.len()])
}

fn reals(py: Python<'_>, values: Vec<f64>) -> Array<'_, f64> {
    Array1::from(values).into_dyn().into_pyarray(py)
}

#[pymodule]
pub(super) mod regions {
    use pyo3::prelude::*;

    use super::{Array, LabelInput, integers, memory, reals, shaped};
    use crate::bindings::python::arrays::label_array;
    use crate::regions::{self, Annotation, Criterion, Until};
    use crate::{Connectivity, Error};

    type Labels<'py> = Bound<'py, PyAny>;
    type Reals<'py> = Array<'py, f64>;
    type Integers<'py> = Array<'py, i64>;
    type Axis<'py> = (Reals<'py>, Integers<'py>, Integers<'py>);
    type Table<'py> =
        (Labels<'py>, Integers<'py>, [Reals<'py>; 2], Vec<Axis<'py>>, Vec<[Reals<'py>; 4]>);
    type Row<Mask> = (i128, u32, [u32; 4], Mask);

    #[pyfunction]
    fn statistics<'py>(py: Python<'py>, input: LabelInput) -> PyResult<Table<'py>> {
        let table =
            input.run(py, |labels, image, control| regions::statistics(labels, image, control))?;
        let axes = table.axes.into_iter().map(|axis| {
            Ok((reals(py, axis.centroids), integers(py, &axis.starts)?, integers(py, &axis.stops)?))
        });
        let bands = table.bands.into_iter().map(|band| {
            [band.means, band.deviations, band.minima, band.maxima].map(|column| reals(py, column))
        });
        Ok((
            input.label_column(py, &table.labels)?,
            integers(py, &table.pixels)?,
            [table.areas, table.perimeters].map(|column| reals(py, column)),
            axes.collect::<PyResult<_>>()?,
            bands.collect(),
        ))
    }

    #[pyfunction]
    fn adjacency<'py>(
        py: Python<'py>,
        input: LabelInput,
        axes: usize,
    ) -> PyResult<(usize, Array<'py, i32>, Reals<'py>)> {
        let connectivity =
            [Connectivity::Face, Connectivity::Edge, Connectivity::Full][axes.clamp(1, 3) - 1];
        let graph = input.run(py, |labels, image, control| {
            regions::adjacency(labels, image, connectivity, control)
        })?;
        let pairs = bytemuck::cast_vec(graph.pairs.into_flattened());
        Ok((
            graph.labels.len(),
            shaped(py, pairs, &[graph.borders.len(), 2])?,
            reals(py, graph.borders),
        ))
    }

    #[pyfunction]
    fn merge<'py>(
        py: Python<'py>,
        input: LabelInput,
        n_segments: usize,
        threshold: Option<f64>,
        ward: bool,
    ) -> PyResult<Array<'py, i32>> {
        let until = threshold.map_or(Until::Count(n_segments), Until::Threshold);
        let criterion = if ward { Criterion::Ward } else { Criterion::Mean };
        let merged = input.run(py, |labels, image, control| {
            let image =
                image.ok_or_else(|| Error::invalid_argument("image", "None", "an array"))?;
            regions::merge(labels, image, until, criterion, control)
        })?;
        label_array(py, merged)
    }

    #[pyfunction]
    fn remove_small<'py>(
        py: Python<'py>,
        input: LabelInput,
        min_size: usize,
        drop_islands: bool,
    ) -> PyResult<Array<'py, i32>> {
        let sieved = input.run(py, |labels, image, control| {
            regions::remove_small(labels, image, min_size, drop_islands, control)
        })?;
        label_array(py, sieved)
    }

    /// The labels, the points, and the offsets of rings, polygons and regions.
    #[pyfunction]
    fn outlines<'py>(
        py: Python<'py>,
        input: LabelInput,
        tolerance: f64,
    ) -> PyResult<(Labels<'py>, Reals<'py>, Vec<Integers<'py>>)> {
        let traced =
            input.run(py, |labels, _, control| regions::outlines(labels, tolerance, control))?;
        let points = memory::collect(traced.points.as_flattened().iter().map(|&at| at.into()))?;
        let offsets =
            [traced.ring_offsets, traced.polygon_offsets, traced.region_offsets].map(|list| {
                shaped(
                    py,
                    memory::collect(list.iter().map(|&offset| offset as i64))?,
                    &[list.len()],
                )
            });
        Ok((
            input.label_column(py, &traced.labels)?,
            shaped(py, points, &[traced.points.len(), 2])?,
            offsets.into_iter().collect::<PyResult<_>>()?,
        ))
    }

    #[pyfunction]
    fn coco_rle(py: Python, input: LabelInput) -> PyResult<Vec<Row<String>>> {
        rows(input.run(py, |labels, _, control| regions::coco_rle(labels, control))?, |text| text)
    }

    #[pyfunction]
    fn coco_polygons(py: Python, input: LabelInput) -> PyResult<Vec<Row<Vec<Vec<u32>>>>> {
        let masks = input.run(py, |labels, _, control| regions::coco_polygons(labels, control))?;
        rows(masks, |rings| rings.into_iter().map(Vec::into_flattened).collect())
    }

    fn rows<A, B>(masks: Vec<Annotation<A>>, convert: impl Fn(A) -> B) -> PyResult<Vec<Row<B>>> {
        let row =
            |mask: Annotation<A>| (mask.label, mask.area, mask.bbox, convert(mask.segmentation));
        Ok(memory::collect(masks.into_iter().map(row))?)
    }
}
