(** * The index: a tree of bounding boxes, with a sieve in each leaf

    The caller suggests where to cut, and is not trusted: the rows are divided and the boxes
    computed here, so a bad layout only costs time. *)

From KNN Require Export Sieve.
Local Open Scope Z_scope.

Inductive layout := Uncut | Cut (axis : nat) (threshold : Z) (below above : layout).

Notation box := (list Z * list Z)%type.

(** [packed] ignores its argument. It puts off making the sieve until a search needs it. *)
Inductive box_tree :=
| Bucket (rows : list nat) (packed : nat -> sieve)
| Fork (a : box) (l : box_tree) (b : box) (r : box_tree).

Definition join (a b : box) : box := (map2 Z.min (fst a) (fst b), map2 Z.max (snd a) (snd b)).

Definition box_around (place : nat -> list Z) (rows : list nat) : box :=
  let around i := let x := place i in (x, x) in
  fold_left join (map around rows) (around (nth 0 rows 0%nat)).

Definition bounding_box (place : nat -> list Z) (t : box_tree) : box :=
  match t with Bucket rows _ => box_around place rows | Fork a _ b _ => join a b end.

Fixpoint build_tree (columns : nat) (place : nat -> list Z) (hint : layout) (rows : list nat) : box_tree :=
  match hint with
  | Uncut => Bucket rows (cached (fun _ => make_sieve columns place rows))
  | Cut axis threshold below above =>
      let sides := group (fun i => if nth axis (place i) 0 <? threshold then 0%nat else 1%nat) rows in
      let l := build_tree columns place below (sides 0%nat) in
      let r := build_tree columns place above (sides 1%nat) in
      Fork (bounding_box place l) l (bounding_box place r) r
  end.

(** What [pick] takes from the leaves whose boxes all pass [reach]. *)
Fixpoint candidates (reach : box -> bool) (pick : sieve -> list nat) (t : box_tree) : list nat :=
  match t with
  | Bucket _ packed => pick (packed 0%nat)
  | Fork a l b r =>
      (if reach a then candidates reach pick l else []) ++
      (if reach b then candidates reach pick r else [])
  end.

(** No point of the box, stretched by [factor], is less far [apart] from [v]. *)
Definition apart_from_box (m : metric) (factor : positive) (v : list Z) (b : box) : Z :=
  apart m v (map2 Z.max (stretch factor (fst b)) (map2 Z.min (stretch factor (snd b)) v)).

(** What all the certificates about one data set share. *)
Record index := { indexed : training; is_well_formed : bool; boxes : box_tree }.

Definition make_index (data : training) (hint : layout) : index :=
  {| indexed := data; is_well_formed := well_formed data;
     boxes := build_tree (width data) (numerators data) hint (seq 0 (row_count data)) |}.

(** Every row that, stretched by [factor], is at most [limit] apart from [v], and some others. *)
Definition rows_near (ix : index) (m : metric) (factor : positive) (v : list Z) (limit : Z) : list nat :=
  candidates (fun b => apart_from_box m factor v b <=? limit) (sift m factor v limit) (boxes ix).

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
  Variables (columns : nat) (place : nat -> list Z).

  Lemma two_sides (test : nat -> bool) rows :
    let sides := group (fun i => if test i then 0 else 1)%nat rows in
    Permutation rows (sides 0 ++ sides 1)%nat.
  Proof.
    induction rows as [| i rows IH]; [easy |]. simpl in *. rewrite IH at 1.
    destruct (test i); simpl; [easy | apply Permutation_middle].
  Qed.

  Lemma box_around_encloses rows i : In i rows -> Encloses (box_around place rows) (place i).
  Proof.
    intros Hi. unfold box_around. cbv zeta. set (start := (place (nth 0 rows 0%nat), _)).
    assert (H : Encloses start (place i) \/ In i rows) by auto. clearbody start. clear Hi.
    revert start H. induction rows as [| j rows IH]; intros start H; simpl in *; [tauto |].
    apply IH. destruct H as [| [-> |]]; auto using join_encloses.
    left. apply join_encloses. right. clear. split; simpl; induction (place i); constructor; auto; lia.
  Qed.

  Lemma bounding_box_encloses hint : forall rows i,
    In i rows -> Encloses (bounding_box place (build_tree columns place hint rows)) (place i).
  Proof.
    induction hint as [| axis threshold]; intros rows i Hi; cbn [build_tree bounding_box];
      [now apply box_around_encloses |].
    rewrite (two_sides (fun i => nth axis (place i) 0 <? threshold) rows) in Hi.
    apply join_encloses. apply in_app_or in Hi as []; auto.
  Qed.

  (** If [reach] passes every box around a row that is wanted, and [pick] loses no such row, then
      the tree loses none. *)
  Lemma candidates_complete reach pick (wanted : nat -> bool) all :
    (forall b i, Encloses b (place i) -> wanted i = true -> reach b = true) ->
    (forall rows, incl rows all -> filter wanted (pick (make_sieve columns place rows)) = filter wanted rows) ->
    forall hint rows, incl rows all ->
    Permutation (filter wanted (candidates reach pick (build_tree columns place hint rows))) (filter wanted rows).
  Proof.
    intros Hreach Hpick. induction hint as [| axis threshold]; intros rows Hrows;
      cbn [build_tree candidates]; [now rewrite <- (Hpick rows) |].
    assert (forall key c, incl (group key rows c) all) by (intros key c i [? _]%filter_In; auto).
    rewrite (filter_perm _ _ _ (two_sides (fun i => nth axis (place i) 0 <? threshold) rows)).
    rewrite !filter_app. apply Permutation_app; destruct (reach _) eqn:E; auto;
      symmetry; rewrite filter_none; try easy; intros i Hi; apply not_true_iff_false; intros Hw;
      now rewrite (Hreach _ i (bounding_box_encloses _ _ _ Hi) Hw) in E.
  Qed.
End Built.

Lemma rows_near_complete data hint m factor v limit (wanted : nat -> bool) :
  well_formed data = true -> length v = width data ->
  (forall i, wanted i = true -> apart m v (stretch factor (numerators data i)) <= limit) ->
  Permutation (filter wanted (rows_near (make_index data hint) m factor v limit))
              (filter wanted (seq 0 (row_count data))).
Proof.
  intros Hdata Hv Hwanted. apply candidates_complete with (all := seq 0 (row_count data)); [| | easy].
  - intros b i ?%(apart_from_box_le m factor v) ?%Hwanted. apply Z.leb_le. lia.
  - intros rows Hrows. rewrite <- Hv. apply sift_complete; [| easy].
    intros i ?%Hrows%in_seq. now rewrite numerators_length.
Qed.
