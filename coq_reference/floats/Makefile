# `make` builds the proofs about floating point, and checks them three ways.
SOURCES := $(shell grep '\.v$$' _CoqProject)
MODULES := $(SOURCES:%.v=KNN.floats.%)
THEOREMS := $(shell grep -Ho '^ *Theorem [A-Za-z0-9_]*' $(SOURCES) | sed 's/v: *Theorem //')
UNLISTED := $(filter-out $(SOURCES),$(shell find . -name '*.v' | cut -c3-))
UNPROVED := Admitted|admit|Admit|Axioms?|Parameters?|Conjectures?

# The standard library builds its real numbers on these. The theorem without reals needs none.
AXIOMS := ClassicalDedekindReals.sig_not_dec ClassicalDedekindReals.sig_forall_dec \
	FunctionalExtensionality.functional_extensionality_dep Classical_Prop.classic
WITHOUT_REALS := FilterThenRank.filter_then_rank

.PHONY: all lint core build recheck assumptions clean

all: lint recheck assumptions

lint:
	@test -z "$(UNLISTED)" || { echo "Missing from _CoqProject: $(UNLISTED)"; exit 1; }
	@! grep -nwE '$(UNPROVED)' $(SOURCES) || { echo "Nothing may be assumed."; exit 1; }

core:
	@$(MAKE) --no-print-directory -C .. build

build: core CoqMakefile
	@$(MAKE) --no-print-directory -f CoqMakefile

# The independent checker goes over our modules. It takes the libraries as checked, and needs
# minutes for the arithmetic on large numerals unless it may compile it.
recheck: build
	@coqchk -silent -bytecode-compiler yes -Q .. KNN $(addprefix -norec ,$(MODULES))
	@echo "coqchk accepts all $(words $(MODULES)) modules about floats."

# One term that mentions every Theorem has all their assumptions, and is much quicker to search.
# Coq's answer has a line for the theorem without reals, a heading, and then the assumptions.
assumptions: build
	@folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT \
	  && { echo 'Require $(MODULES). Print Assumptions $(WITHOUT_REALS). Definition all :='; \
	       printf 'let _ := @%s in\n' $(THEOREMS); echo 'I. Print Assumptions all.'; \
	     } >"$$folder/All.v" \
	  && coqc -Q .. KNN "$$folder/All.v" >assumptions.log
	@test "$$(head -n 1 assumptions.log)" = 'Closed under the global context' \
	  || { cat assumptions.log; echo "$(WITHOUT_REALS) is not closed."; exit 1; }
	@! grep -vE '^(Closed under the global context$$|Axioms:$$| |$$)' assumptions.log \
	  | cut -d' ' -f1 | grep -vxF $(addprefix -e ,$(AXIOMS)) \
	  || { echo "A main theorem rests on more than the reals."; exit 1; }
	@echo "All $(words $(THEOREMS)) theorems about floats rest on nothing but the axioms of the reals."

CoqMakefile: _CoqProject
	coq_makefile -f _CoqProject -o CoqMakefile

clean: CoqMakefile
	@$(MAKE) --no-print-directory -f CoqMakefile cleanall
	rm -f CoqMakefile* assumptions.log
