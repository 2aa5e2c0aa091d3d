from cracktone_edge.simulated_bench import SimulatedBench


def operate(inspection, name):
    (bench,) = (observer for observer in inspection.observers if isinstance(observer, SimulatedBench))
    bench.operate(name)
