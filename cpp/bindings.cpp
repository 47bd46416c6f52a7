// Python's view of the kernel. Every array is checked here, since the kernel trusts its pointers.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bpfast/advance.hpp>
#include <bpfast/committee.hpp>
#include <string>

namespace py = pybind11;
using namespace bpfast;

namespace {

constexpr Index any = -1;

void require(bool holds, const char* what) {
  if (!holds) throw py::value_error(std::string("the kernel was given a wrong ") + what);
}

// Never converts: the caller's own array has to stay the owner of the memory.
template <class T>
py::array_t<T> checked(py::handle object, std::initializer_list<Index> shape, const char* what) {
  require(py::isinstance<py::array_t<T, py::array::c_style>>(object), what);
  auto array = py::reinterpret_borrow<py::array_t<T>>(object);
  require(array.ndim() == static_cast<Index>(shape.size()), what);
  const auto* actual = array.shape();
  for (Index expected : shape) require(*actual++ == expected || expected == any, what);
  return array;
}

Shape read_shape(py::handle object) {
  Shape shape{object.attr("sizes").cast<std::vector<Index>>(),
              static_cast<Activation>(object.attr("activation").cast<int>()),
              static_cast<Activation>(object.attr("output").cast<int>()),
              object.attr("direct").cast<bool>()};
  require(shape.layers() >= 1 && *std::min_element(shape.sizes.begin(), shape.sizes.end()) >= 1,
          "shape");
  require(!shape.direct || shape.layers() > 1, "shape");
  require(is_known(shape.activation) && is_known(shape.output), "activation");
  return shape;
}

// A pack holds one row, or `register_rows`. `wanted_rows` says which, or is `any`.
template <class T>
PackedRows<T> read_rows(py::handle object, const Shape& shape, Index register_rows,
                        Index wanted_rows) {
  if (object.is_none()) return {};
  const auto rows = object.attr("rows").cast<Index>();
  const py::object offsets = object.attr("columns");
  const auto code = offsets.attr("source").cast<int>();
  const auto source = static_cast<Source>(code);
  const auto c = ColumnOffsets::of(shape.inputs(), shape.outputs(),
                                   offsets.attr("weight_step").cast<Index>() != 0, source);
  require(
      source >= Source::values && source <= Source::free_run &&
          offsets.equal(py::make_tuple(c.one, c.targets, c.weights, c.weight_step, c.width, code)),
      "set of columns");
  const auto data = checked<T>(object.attr("data"), {any, c.width, wanted_rows}, "table");
  const Index pack_rows = data.shape(2);
  require(
      (pack_rows == 1 || pack_rows == register_rows) && data.shape(0) == divide_up(rows, pack_rows),
      "table");
  PackedRows<T> table{data.data(), c, rows, pack_rows, object.attr("total_weight").cast<double>()};
  if (source == Source::free_run) {
    const auto feedback = checked<T>(object.attr("feedback"), {shape.inputs(), any}, "feedback");
    table.feedback = feedback.data();
    table.past_outputs = feedback.shape(1);
    require(table.past_outputs > 0 && table.past_outputs % shape.outputs() == 0, "feedback");
  }
  return table;
}

// Only one start's sums over the plain residuals of all rows can be made in parts.
template <class T>
Team read_team(py::handle given, const Problem<T>& problem, py::handle layout) {
  const auto parts = layout.attr("parts").cast<Index>();
  if (parts == 1) return {};
  constexpr Index lanes = Pack<T>::lanes;
  require(!layout.attr("across_starts").cast<bool>() && !problem.dual && parts > 1 &&
              parts <= problem.train.rows / lanes && problem.train.columns.source == Source::values,
          "number of parts");
  Team team{parts, given.attr("first_part").cast<Index>(), given.attr("end_part").cast<Index>(),
            given.attr("leading_parts").cast<Index>()};
  require(0 <= team.first_part && team.first_part < team.end_part && team.end_part <= parts &&
              0 < team.leading_parts && team.leading_parts <= parts,
          "team");
  auto sums = checked<double>(given.attr("sums"), {2, team.slots(), any}, "team");
  const Index weights = problem.shape.weights(), row = (divide_up(weights, lanes) | 1) * lanes;
  team.sums = sums.mutable_data();
  team.slot_size = sums.shape(2);
  team.meet = reinterpret_cast<decltype(team.meet)>(given.attr("meet").cast<std::uintptr_t>());
  require(team.meet && team.slot_size > weights * (problem.settings.method == Method::lm ? row : 1),
          "team");
  return team;
}

template <class T>
void advance_as(py::handle given, py::handle arrays, py::handle starts, Index until,
                py::handle orders, py::handle cancel, py::handle team) {
  const py::object layout = given.attr("layout");
  const bool across_starts = layout.attr("across_starts").cast<bool>();
  Problem<T> problem{};
  problem.shape = read_shape(given.attr("shape"));
  problem.loss = static_cast<Loss>(given.attr("loss").cast<int>());
  require(problem.loss == Loss::squared || problem.loss == Loss::cross_entropy, "loss");
  problem.settings = *checked<Settings>(given.attr("settings"), {}, "settings record").data();
  const Settings& settings = problem.settings;
  const bool batched = settings.batch_size > 0;
  const Index pack_rows = across_starts ? 1 : Pack<T>::lanes;
  const Index train_pack_rows = batched ? 1 : settings.method == Method::lm ? pack_rows : any;
  problem.train = read_rows<T>(given.attr("train"), problem.shape, pack_rows, train_pack_rows);
  problem.validation = read_rows<T>(given.attr("validation"), problem.shape, pack_rows, pack_rows);
  require(problem.validation.rows == 0 ||
              (problem.validation.columns.width == problem.train.columns.width &&
               problem.validation.columns.source == problem.train.columns.source),
          "set of columns");
  problem.block_packs = layout.attr("block_packs").cast<Index>();
  problem.dual = layout.attr("dual").cast<bool>();
  problem.turned = layout.attr("turned").cast<std::vector<bool>>();
  const Index rows = problem.train.rows;
  require(rows > 0 && problem.block_packs > 0 && settings.check_every > 0 &&
              settings.method >= Method::gd && settings.method <= Method::lm &&
              settings.batch_size >= 0 && (!batched || settings.method <= Method::adam),
          "problem");
  require(problem.train.columns.source != Source::free_run || (across_starts && !batched),
          "layout for a free run");

  auto records = checked<Start>(arrays.attr("starts"), {any}, "array of starts");
  const Index count = records.size(), slots = memory_slot + memory_vectors(settings);
  const auto marks = checked<std::int64_t>(arrays.attr("marks"), {any}, "list of marks");
  const py::object noise = arrays.attr("noise"), factors = arrays.attr("decay_factors");
  const State<T> state{
      records.mutable_data(),
      checked<T>(arrays.attr("vectors"), {count, slots, problem.shape.weights()},
                 "array of vectors")
          .mutable_data(),
      slots,
      noise.is_none() ? nullptr
                      : checked<T>(noise, {count, rows, problem.shape.outputs()}, "noise").data(),
      checked<double>(arrays.attr("history"), {count, marks.size()}, "history").mutable_data(),
      marks.data(),
      marks.size(),
      factors.is_none()
          ? nullptr
          : checked<T>(factors, {count, problem.shape.weight_groups()}, "array of decay factors")
                .data()};

  const auto chosen = checked<std::int64_t>(starts, {any}, "block of starts");
  Assignment job{chosen.data(),
                 chosen.size(),
                 until,
                 nullptr,
                 {checked<std::int32_t>(cancel, {1}, "cancel flag").data()},
                 read_team(team, problem, layout)};
  require(job.count > 0, "block of starts");
  for (Index i = 0; i < job.count; ++i) {
    const Index s = job.starts[i];
    require(s >= 0 && s < count && state.starts[s].recorded >= 0 &&
                state.starts[s].epoch == state.starts[job.starts[0]].epoch,
            "block of starts");
  }
  if (batched) {
    const Index epochs = until - std::max<Index>(state.starts[job.starts[0]].epoch, 0);
    job.orders = checked<std::int32_t>(orders, {epochs, rows}, "row order").data();
    const Eigen::Map<const Eigen::ArrayXi> listed(job.orders, epochs * rows);
    require(epochs == 0 || (listed.minCoeff() >= 0 && listed.maxCoeff() < rows), "row order");
  }

  const py::gil_scoped_release unlocked;
  if (across_starts) advance<Across::starts>(problem, state, job);
  else advance<Across::rows>(problem, state, job);
}

void advance_any(py::handle problem, py::handle state, py::handle starts, Index until,
                 py::handle orders, py::handle cancel, py::handle team) {
  const bool narrow = py::isinstance<py::array_t<float>>(state.attr("vectors"));
  (narrow ? advance_as<float> : advance_as<double>)(problem, state, starts, until, orders, cancel,
                                                    team);
}

template <class T>
std::vector<T> read_vector(py::handle object, Index size) {
  const auto array = checked<T>(object, {size}, "committee");
  return {array.data(), array.data() + array.size()};
}

Committee read_committee(py::handle given) {
  Committee committee;
  committee.inputs = given.attr("inputs").cast<Index>();
  committee.y_offset = read_vector<double>(given.attr("y_offset"), any);
  committee.y_scale = read_vector<double>(given.attr("y_scale"), Index(committee.y_offset.size()));
  for (py::handle features : given.attr("encodings")) {
    for (const Feature& f : committee.encodings.emplace_back(read_vector<Feature>(features, any)))
      require(f.source >= 0 && f.source < committee.inputs, "committee");
  }
  const py::sequence nets = given.attr("nets");
  const auto encoding_of = given.attr("encoding_of").cast<std::vector<Index>>();
  const Index count = py::len(nets);
  const auto shares = checked<double>(given.attr("shares"), {count, committee.outputs()}, "shares");
  require(count > 0 && Index(encoding_of.size()) == count, "committee");
  for (Index m = 0; m < count; ++m) {
    const Shape shape = read_shape(nets[m].attr("shape"));
    const Index own = encoding_of[m];
    Committee::Member member{
        shape, read_vector<double>(nets[m].attr("weights"), shape.weights()), own, {}, {}};
    for (Index o = 0; o < committee.outputs(); ++o) {
      if (shares.at(m, o) == 0) continue;
      member.outputs.push_back(o);
      member.shares.push_back(shares.at(m, o));
    }
    require(own >= 0 && own < Index(committee.encodings.size()) &&
                Index(committee.encodings[own].size()) == shape.inputs() &&
                Index(member.outputs.size()) == shape.outputs(),
            "committee");
    committee.members.push_back(std::move(member));
  }
  return committee;
}

class Predictor {
 public:
  explicit Predictor(py::handle given)
      : committee_(read_committee(given)), one_row_(committee_, 1, true) {
    for (const auto& member : committee_.members) weights_ += member.shape.weights();
  }

  bool fill(py::handle x, py::handle y, py::handle dy_dx) {
    const Index inputs = committee_.inputs, outputs = committee_.outputs();
    const auto given = checked<double>(x, {any, inputs}, "array of inputs");
    const Index rows = given.shape(0);
    double* values = checked<double>(y, {rows, outputs}, "array of outputs").mutable_data();
    double* slopes =
        dy_dx.is_none()
            ? nullptr
            : checked<double>(dy_dx, {rows, outputs, inputs}, "array of slopes").mutable_data();
    // A short call keeps the GIL, which then guards scratch memory that is allocated only once.
    if (rows <= Pack<double>::lanes && weights_ <= short_call_weights)
      return one_row_.run(given.data(), rows, values, slopes);
    const py::gil_scoped_release unlocked;
    return Prediction(committee_, rows, slopes != nullptr).run(given.data(), rows, values, slopes);
  }

 private:
  static constexpr Index short_call_weights = 100'000;
  const Committee committee_;
  Prediction one_row_;
  Index weights_ = 0;
};

}  // namespace

PYBIND11_MODULE(BPFAST_MODULE, module) {
  PYBIND11_NUMPY_DTYPE(Settings, method, epochs, patience, batch_size, check_every, anneal,
                       bayesian, goal, tolerance, learning_rate, momentum);
  PYBIND11_NUMPY_DTYPE(Start, status, epoch, recorded, kept_epoch, misfit, first_loss, kept_loss,
                       kept_validation, decay, damping, objective, evidence, effective_weights);
  PYBIND11_NUMPY_DTYPE(Feature, source, transform, offset, scale, lower, upper, fill, unit);
  module.attr("lanes") =
      py::dict(py::arg("float32") = Pack<float>::lanes, py::arg("float64") = Pack<double>::lanes);
  module.def("advance", &advance_any);
  py::class_<Predictor>(module, "Predictor", py::module_local())
      .def(py::init<py::handle>())
      .def("fill", &Predictor::fill);
}
