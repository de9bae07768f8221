(** * The table from points to labels *)

From Coq Require FMapAVL OrderedType OrderedTypeEx.
From KNN Require Export Distance.

(** Lexicographic order. A proper prefix comes first. *)
Fixpoint compare_points (v w : datapt) : comparison :=
  match v, w with
  | [], [] => Eq
  | [], _ => Lt
  | _, [] => Gt
  | a :: v', b :: w' => match a ?= b with Eq => compare_points v' w' | order => order end
  end.

Lemma compare_points_eq : forall v w, compare_points v w = Eq <-> v = w.
Proof.
  induction v as [| a v IH]; intros [| b w]; simpl; try easy.
  destruct (Nat.compare_spec a b); rewrite ?IH; split; try congruence; intros [= ? ?]; lia.
Qed.

Lemma compare_points_flip : forall v w, compare_points v w = Gt -> compare_points w v = Lt.
Proof.
  induction v as [| a v IH]; intros [| b w]; simpl; try easy.
  rewrite (Nat.compare_antisym a b). destruct (a ?= b); simpl; auto; discriminate.
Qed.

Lemma compare_points_trans : forall u v w,
  compare_points u v = Lt -> compare_points v w = Lt -> compare_points u w = Lt.
Proof.
  induction u as [| a u IH]; intros [| b v] [| c w]; simpl; try easy.
  destruct (Nat.compare_spec a b), (Nat.compare_spec b c), (Nat.compare_spec a c);
    eauto; try discriminate; lia.
Qed.

(** The order, in the form that the standard library's maps ask for. *)
Module PointOrder <: OrderedTypeEx.UsualOrderedType.
  Definition t := datapt.
  Definition eq := @eq t.
  Definition eq_refl := @eq_refl t.
  Definition eq_sym := @eq_sym t.
  Definition eq_trans := @eq_trans t.
  Definition eq_dec := list_eq_dec Nat.eq_dec.
  Definition lt v w := compare_points v w = Lt.
  Definition lt_trans := compare_points_trans.

  Lemma lt_not_eq : forall v w, lt v w -> ~ eq v w.
  Proof. intros v w Hlt Heq. apply compare_points_eq in Heq. congruence. Qed.

  Definition compare (v w : t) : OrderedType.Compare lt eq v w.
  Proof.
    destruct (compare_points v w) eqn:E.
    - apply OrderedType.EQ, compare_points_eq, E.
    - apply OrderedType.LT, E.
    - apply OrderedType.GT, compare_points_flip, E.
  Defined.
End PointOrder.

Module LabelTable := FMapAVL.Make PointOrder.

(** Add the pairs in order. Equal points end up sharing the last label given. *)
Definition from_items (pairs : list (datapt * label)) : LabelTable.t label :=
  fold_left (fun table '(p, c) => LabelTable.add p c table) pairs (LabelTable.empty label).

(** As published, a point without a label reads as 0. The theorems rule that case out. *)
Definition lookup_labels (table : LabelTable.t label) (points : list datapt) : list label :=
  map (fun p => match LabelTable.find p table with Some c => c | None => 0 end) points.

(** The lists are equally long, and the table maps each point to the label beside it. *)
Definition ClassesOf (table : LabelTable.t label) (points : list datapt)
    (labels : list label) : Prop :=
  Forall2 (fun p c => LabelTable.MapsTo p c table) points labels.

(** When every point has a label, the lookup returns those labels. *)
Theorem lookup_labels_correct : forall table points,
  (forall p, In p points -> LabelTable.In p table) ->
  ClassesOf table points (lookup_labels table points).
Proof.
  intros table. induction points as [| p points IH]; intros Hlabelled; constructor.
  - destruct (Hlabelled p (in_eq _ _)) as [c Hc]. now rewrite (LabelTable.find_1 Hc).
  - apply IH. auto with datatypes.
Qed.

Example equal_points_share_a_label :
  lookup_labels (from_items [([1; 2], 7); ([1; 2], 8)]) [[1; 2]] = [8].
Proof. reflexivity. Qed.
