(** * The list operations that Python has built in

    The checkers never take a list apart themselves. They use these operations and those of the
    standard library, which the printer maps to Python's own loops and dictionaries. *)

From Coq Require Export ZArith.
From KNN Require Export Plurality.
Local Open Scope nat_scope.

(** Stops at the end of the shorter list. *)
Fixpoint map2 {A B C} (f : A -> B -> C) (v : list A) (w : list B) : list C :=
  match v, w with
  | a :: v', b :: w' => f a b :: map2 f v' w'
  | _, _ => []
  end.

Definition sum (l : list Z) : Z := fold_right Z.add 0%Z l.

Definition maximum (l : list Z) : Z := fold_right Z.max 0%Z l.

Definition distinct (l : list nat) : list nat := nodup Nat.eq_dec l.

(** The first value listed for [j], or 0. *)
Fixpoint lookup (pairs : list (nat * Z)) (j : nat) : Z :=
  match pairs with
  | [] => 0%Z
  | (column, value) :: rest => if j =? column then value else lookup rest j
  end.

(** The items whose key is [c]. *)
Definition group {A} (key : A -> nat) (l : list A) (c : nat) : list A :=
  filter (fun a => c =? key a) l.

Fixpoint insert_by {A} (key : A -> Z) (a : A) (l : list A) : list A :=
  match l with
  | b :: rest => if (key a <=? key b)%Z then a :: l else b :: insert_by key a rest
  | [] => [a]
  end.

(** Items with equal keys keep their order. *)
Definition sort_by {A} (key : A -> Z) (l : list A) : list A := fold_right (insert_by key) [] l.

(** One integer with a lane of 32 bits for each item. The first item has the lowest lane. *)
Definition pack (l : list Z) : Z := fold_right (fun a n => a mod 2 ^ 32 + 2 ^ 32 * n)%Z 0%Z l.

(** The items whose lane of [n] has its top bit set. *)
Fixpoint flagged {A} (n : Z) (l : list A) : list A :=
  match l with
  | a :: rest =>
      let others := flagged (n / 2 ^ 32)%Z rest in
      if (2 ^ 31 <=? n mod 2 ^ 32)%Z then a :: others else others
  | [] => []
  end.

(** The lowest [k] lanes of [n], each cut down to the amount by which it exceeds 2^31. *)
Fixpoint above_half (k : nat) (n : Z) : Z :=
  match k with
  | S others => Z.max 0 (n mod 2 ^ 32 - 2 ^ 31) + 2 ^ 32 * above_half others (n / 2 ^ 32)
  | O => 0
  end%Z.

(** In Python this remembers the results of [f]. *)
Definition cached {A} (f : nat -> A) : nat -> A := f.

(** ** Built from those *)

Definition no_repeats (l : list nat) : bool :=
  let times := count l in forallb (fun i => times i =? 1) l.

(** The least of [x] and [l] in the order [leb]. *)
Definition least {A} (leb : A -> A -> bool) (x : A) (l : list A) : A :=
  fold_left (fun a b => if leb a b then a else b) l x.

Lemma no_repeats_spec l : no_repeats l = true <-> NoDup l.
Proof.
  assert (H : forall x, count_occ Nat.eq_dec l x = count l x).
  { intros x. induction l as [| h l IH]; [easy |]. rewrite count_cons. simpl.
    destruct (Nat.eq_dec h x), (Nat.eqb_spec x h); lia. }
  unfold no_repeats. rewrite forallb_forall, (NoDup_count_occ' Nat.eq_dec).
  now setoid_rewrite H; setoid_rewrite Nat.eqb_eq.
Qed.

Lemma least_spec {A} (leb : A -> A -> bool) (R : A -> A -> Prop) :
  (forall a b, if leb a b then R a b else R b a) -> (forall a b c, R a b -> R b c -> R a c) ->
  forall l x, In (least leb x l) (x :: l) /\ forall y, In y (x :: l) -> R (least leb x l) y.
Proof.
  intros Hleb Htrans. unfold least. induction l as [| b l IH]; intros x; simpl.
  - split; [auto |]. intros y [<- | []]. specialize (Hleb x x). now destruct (leb x x).
  - specialize (Hleb x b). destruct (leb x b); [destruct (IH x) | destruct (IH b)]; simpl in *;
      (split; [tauto |]); intros y [<- | [<- | ?]]; eauto.
Qed.

Lemma map2_length {A B C} (f : A -> B -> C) : forall v w,
  length (map2 f v w) = Nat.min (length v) (length w).
Proof. induction v; intros []; simpl; auto. Qed.

Lemma map2_map {I A B C} (f : A -> B -> C) (g : I -> A) (h : I -> B) l :
  map2 f (map g l) (map h l) = map (fun i => f (g i) (h i)) l.
Proof. induction l; simpl; congruence. Qed.

Lemma all_pairs_spec {A B} (test : A -> B -> bool) (R : A -> B -> Prop) :
  (forall a b, test a b = true <-> R a b) -> forall v w,
  (length v =? length w) && forallb (fun b => b) (map2 test v w) = true <-> Forall2 R v w.
Proof.
  intros Htest. induction v as [| a v IH]; intros [| b w]; try easy.
  specialize (IH w). simpl. rewrite !andb_true_iff, Htest in *.
  split; [constructor | inversion_clear 1]; tauto.
Qed.

Lemma maximum_nonnegative l : (0 <= maximum l)%Z.
Proof. induction l; simpl; lia. Qed.

Lemma maximum_ge l a : In a l -> (a <= maximum l)%Z.
Proof. induction l as [| b l IH]; [easy |]. simpl. intros [| ?%IH]; lia. Qed.
