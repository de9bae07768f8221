(** * A tree of bounding boxes

    The caller suggests where to cut, and is not trusted: the rows are divided and the boxes
    computed here, so a bad layout only costs time. *)

From KNN Require Export Measure.
Local Open Scope Z_scope.

Inductive layout := Uncut | Cut (axis : nat) (threshold : Z) (below above : layout).

Notation box := (list Z * list Z)%type.

Inductive box_tree := Bucket (rows : list nat) | Fork (a : box) (l : box_tree) (b : box) (r : box_tree).

Definition join (a b : box) : box := (map2 Z.min (fst a) (fst b), map2 Z.max (snd a) (snd b)).

Definition bounding_box (place : nat -> list Z) (t : box_tree) : box :=
  match t with
  | Bucket rows =>
      let around i := let x := place i in (x, x) in
      fold_left join (map around rows) (around (nth 0 rows 0%nat))
  | Fork a _ b _ => join a b
  end.

Fixpoint build_tree (place : nat -> list Z) (hint : layout) (rows : list nat) : box_tree :=
  match hint with
  | Uncut => Bucket rows
  | Cut axis threshold below above =>
      let sides := group (fun i => if nth axis (place i) 0 <? threshold then 0%nat else 1%nat) rows in
      let l := build_tree place below (sides 0%nat) in
      let r := build_tree place above (sides 1%nat) in
      Fork (bounding_box place l) l (bounding_box place r) r
  end.

(** The rows whose boxes all pass [reach]. *)
Fixpoint candidates (reach : box -> bool) (t : box_tree) : list nat :=
  match t with
  | Bucket rows => rows
  | Fork a l b r =>
      (if reach a then candidates reach l else []) ++ (if reach b then candidates reach r else [])
  end.

(** No point of the box, stretched by [factor], is less far [apart] from [v]. *)
Definition apart_from_box (m : metric) (factor : positive) (v : list Z) (b : box) : Z :=
  apart m v (map2 Z.max (stretch factor (fst b)) (map2 Z.min (stretch factor (snd b)) v)).

(** [R] holds on each axis of the first list, which may be the shorter. *)
Inductive OnEachAxis (R : Z -> Z -> Prop) : list Z -> list Z -> Prop :=
| NoAxis x : OnEachAxis R [] x
| NextAxis a v b x : R a b -> OnEachAxis R v x -> OnEachAxis R (a :: v) (b :: x).

Definition Encloses (b : box) (x : list Z) : Prop :=
  OnEachAxis Z.le (fst b) x /\ OnEachAxis Z.ge (snd b) x.

Lemma join_encloses a b x : Encloses a x \/ Encloses b x -> Encloses (join a b) x.
Proof.
  destruct a as [al ah], b as [bl bh]. unfold Encloses. simpl.
  intros [[Hl Hh] | [Hl Hh]]; (split; [clear Hh | clear Hl]).
  - revert bl. induction Hl; intros []; constructor; auto; lia.
  - revert bh. induction Hh; intros []; constructor; auto; lia.
  - revert al. induction Hl; intros []; constructor; auto; lia.
  - revert ah. induction Hh; intros []; constructor; auto; lia.
Qed.

Lemma apart_from_box_le m factor v b x :
  Encloses b x -> apart_from_box m factor v b <= apart m v (stretch factor x).
Proof.
  destruct b as [low high]. unfold Encloses, apart_from_box, apart. rewrite !stretch_spec.
  cbn [fst snd]. intros [Hlow Hhigh]. revert v high Hhigh.
  induction Hlow as [| l low a x Hl _ IH]; intros [| c v] high Hhigh;
    try easy; [cbn [map map2]; rewrite size_nil; apply size_nonnegative |].
  inversion_clear Hhigh as [| h high' ? ? Hh Hrest]; cbn [map map2];
    [rewrite size_nil; apply size_nonnegative |].
  specialize (IH v _ Hrest). rewrite !size_cons. set (gap := c - Z.max _ _).
  assert (H : Z.abs gap <= Z.abs (c - Zpos factor * a)).
  { assert (Zpos factor * l <= Zpos factor * a <= Zpos factor * h) by nia. lia. }
  clearbody gap. destruct m; cbn [term]; try lia.
  rewrite <- (Z.abs_square gap), <- (Z.abs_square (c - _)).
  apply Z.add_le_mono; [apply Z.square_le_mono_nonneg; lia | easy].
Qed.

Section Built.
  Variable place : nat -> list Z.

  Lemma two_sides (test : nat -> bool) rows :
    let sides := group (fun i => if test i then 0 else 1)%nat rows in
    Permutation rows (sides 0 ++ sides 1)%nat.
  Proof.
    induction rows as [| i rows IH]; [easy |]. simpl in *. rewrite IH at 1.
    destruct (test i); simpl; [easy | apply Permutation_middle].
  Qed.

  Lemma bounding_box_encloses hint : forall rows i,
    In i rows -> Encloses (bounding_box place (build_tree place hint rows)) (place i).
  Proof.
    induction hint as [| axis threshold]; intros rows i Hi; cbn [build_tree bounding_box].
    - set (start := (place (nth 0 rows 0%nat), _)).
      assert (H : Encloses start (place i) \/ In i rows) by auto. clearbody start. clear Hi.
      revert start H. induction rows as [| j rows IH]; intros start H; simpl in *; [tauto |].
      apply IH. destruct H as [| [-> |]]; auto using join_encloses.
      left. apply join_encloses. right. clear. split; simpl; induction (place i); constructor; auto; lia.
    - rewrite (two_sides (fun i => nth axis (place i) 0 <? threshold) rows) in Hi.
      apply join_encloses. apply in_app_or in Hi as []; auto.
  Qed.

  (** If [reach] passes every box around a row that is wanted, the tree loses no such row. *)
  Lemma candidates_complete (reach : box -> bool) (wanted : nat -> bool) :
    (forall b i, Encloses b (place i) -> wanted i = true -> reach b = true) ->
    forall hint rows,
    Permutation (filter wanted (candidates reach (build_tree place hint rows))) (filter wanted rows).
  Proof.
    intros Hreach. induction hint as [| axis threshold]; intros rows; [easy |].
    cbn [build_tree candidates].
    rewrite (filter_perm _ _ _ (two_sides (fun i => nth axis (place i) 0 <? threshold) rows)).
    rewrite !filter_app. apply Permutation_app; destruct (reach _) eqn:E; auto;
      symmetry; rewrite filter_none; try easy; intros i Hi; apply not_true_iff_false; intros Hw;
      now rewrite (Hreach _ i (bounding_box_encloses _ _ _ Hi) Hw) in E.
  Qed.
End Built.
