// Refines a bpfast::Net on the rows in rows.bin, and writes what it gives to results.bin.
// Arguments: model, rows, method, epochs, weight_decay, bayesian, learning_rate, momentum.
// Parameters to begin from may follow the rows. With -1 epochs the net is not refined.
#include <bpfast/net.hpp>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

#include "classifier.h"
#include "encoded.h"
#include "fractions.h"
#include "mixed.h"
#include "single.h"
#include "transformed.h"

int main(int, char** arguments) {
  using bpfast::Net;
  const std::map<std::string, Net> nets{{"classifier", Net(classifier_describe())},
                                        {"encoded", Net(encoded_describe())},
                                        {"fractions", Net(fractions_describe())},
                                        {"mixed", Net(mixed_describe())},
                                        {"single", Net(single_describe())},
                                        {"transformed", Net(transformed_describe())}};
  Net net = nets.at(arguments[1]);
  const bpfast::Index rows = std::stol(arguments[2]), n = net.inputs(), m = net.outputs();
  std::vector<double> x(rows * n), y(rows * m), weights(rows), dy_dx(rows * m * n), losses;
  std::ifstream in("rows.bin", std::ios::binary);
  for (auto* part : {&x, &y, &weights})
    in.read(reinterpret_cast<char*>(part->data()), 8 * part->size());

  std::vector<double> given(net.parameters().size());
  if (in.read(reinterpret_cast<char*>(given.data()), 8 * given.size()))
    net.set_parameters(given.data());

  bpfast::RefineOptions options;
  options.method = static_cast<bpfast::Method>(std::stoi(arguments[3]));
  options.epochs = std::stol(arguments[4]);
  options.weight_decay = std::stod(arguments[5]);
  options.bayesian = std::stoi(arguments[6]) != 0;
  options.learning_rate = std::stod(arguments[7]);
  options.momentum = std::stod(arguments[8]);
  options.row_weights = weights.data();
  try {
    if (options.epochs >= 0) {
      const bpfast::Refinement result = net.refine(x.data(), y.data(), rows, options);
      for (const auto& member : result.members) losses.push_back(member.training_loss);
      if (result.diverged()) std::cout << "diverged";
    }
  } catch (const std::invalid_argument& error) {
    std::cout << error.what();
  }

  std::vector<double> one_by_one(y.size()), parameters = net.parameters();
  std::thread other([&] {
    for (bpfast::Index r = 0; r < rows; ++r) net.predict(&x[r * n], &one_by_one[r * m]);
  });
  net.jacobian(x.data(), y.data(), dy_dx.data(), rows);
  other.join();
  std::ofstream out("results.bin", std::ios::binary);
  for (const auto* part : {&one_by_one, &y, &dy_dx, &parameters, &losses})
    out.write(reinterpret_cast<const char*>(part->data()), 8 * part->size());
}
