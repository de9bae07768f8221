# `make` builds the proofs, checks them three ways, and builds the driver for the Python tests.
# `make core` leaves out floats/, the only part that needs Flocq.
SOURCES := $(shell grep '\.v$$' _CoqProject)
MODULES := $(subst /,.,$(SOURCES:%.v=KNN.%))
THEOREMS := $(shell sed -n 's/^ *Theorem \([A-Za-z0-9_]*\).*/\1/p' $(SOURCES))
UNLISTED := $(filter-out $(SOURCES),$(shell find . -name '*.v' -not -path './floats/*' | cut -c3-))
UNPROVED := Admitted|admit|Admit|Axioms?|Parameters?|Conjectures?

GENERATED := ../verified_knn/spec/proved/generated.py

.PHONY: all core floats lint build course recheck assumptions driver checker fresh clean
.DELETE_ON_ERROR:

all: core floats

core: lint recheck assumptions driver fresh

floats: build
	@$(MAKE) --no-print-directory -C floats

lint:
	@test -z "$(UNLISTED)" || { echo "Missing from _CoqProject: $(UNLISTED)"; exit 1; }
	@! grep -nwE '$(UNPROVED)' $(SOURCES) || { echo "Nothing may be assumed."; exit 1; }

build: CoqMakefile
	@$(MAKE) --no-print-directory -f CoqMakefile

# What the tutorial's proofs and exercises import.
course: CoqMakefile
	@$(MAKE) --no-print-directory -f CoqMakefile Classify.vo Contest.vo Ranking.vo Triangle.vo

# The independent checker goes over our modules. It takes the standard library as checked.
recheck: build
	@coqchk -silent -Q . KNN $(addprefix -norec ,$(MODULES))
	@echo "coqchk accepts all $(words $(MODULES)) modules."

# Every Theorem is a main theorem, and must report that it rests on no assumption.
assumptions: build
	@{ echo 'Require Import $(MODULES).'; printf 'Print Assumptions %s.\n' $(THEOREMS); } \
	  | coqtop -quiet -Q . KNN >assumptions.log 2>&1
	@test "$$(grep -c 'Closed under the global context' assumptions.log)" = $(words $(THEOREMS)) \
	  || { cat assumptions.log; echo "A main theorem is not closed."; exit 1; }
	@echo "All $(words $(THEOREMS)) main theorems are closed under the global context."

driver: driver/run

driver/knn.ml driver/checker.ml driver/limbs.ml: build ;

driver/run: $(addprefix driver/,knn.ml checker.ml limbs.ml wire.ml claims.ml kernels.ml main.ml)
	cd driver && ocamlfind ocamlopt -w -a -package zarith -linkpkg -o run \
	  knn.mli knn.ml checker.mli checker.ml limbs.mli limbs.ml wire.ml claims.ml kernels.ml main.ml

checker/extracted.json: build ;

checker/printed.txt: checker/extracted.json checker/print_python.py
	python3 checker/print_python.py $< >$@

checker: checker/printed.txt
	cp $< $(GENERATED)

fresh: checker/printed.txt
	@cmp -s $< $(GENERATED) || { echo "$(GENERATED) is stale. Run 'make checker'."; exit 1; }
	@echo "The generated checker is what the Coq gives today."

CoqMakefile: _CoqProject
	coq_makefile -f _CoqProject -o CoqMakefile

clean: CoqMakefile
	@$(MAKE) --no-print-directory -C floats clean
	@$(MAKE) --no-print-directory -f CoqMakefile cleanall
	rm -f CoqMakefile* assumptions.log driver/knn.* driver/run driver/*.cm[ix] driver/*.o
	rm -f checker/extracted.json checker/printed.txt driver/checker.* driver/limbs.*
