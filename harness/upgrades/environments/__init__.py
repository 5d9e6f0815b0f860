"""From a project and its locks to sets of wheels, and to the results of its tests on each."""
