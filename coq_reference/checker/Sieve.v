(** * A sieve that scores many rows at once

    The rows are rounded to a coarse grid, and each column is packed into one integer, with a lane
    of 32 bits for each row. A few operations on each such integer then give every row's distance on
    the grid, and the top bit of a lane says whether that is within a bound.
    Where the grid lies is a guess, and a bad guess only lets more rows through. *)

From KNN Require Export Measure.
Local Open Scope Z_scope.

(** The grid runs from 0 to this on each axis, so that a squared distance fits in 30 bits. *)
Definition grid_top (columns : nat) : Z := Z.sqrt (2 ^ 30 / Z.of_nat columns).

(** The place of [a] on an axis whose grid runs from [low] to [low + span]. *)
Definition coarsen (top span low a : Z) : Z :=
  let c := (a - low) * top / span in if c <? 0 then 0 else if top <? c then top else c.

Record sieve := {
  sifted : list nat; grid_lows : list Z; grid_span : positive;
  packed_columns : list Z; packed_squares : Z; packed_ones : Z }.

Definition sieve_on (lows : list Z) (span : positive) (place : nat -> list Z) (rows : list nat) : sieve :=
  let on_grid := coarsen (grid_top (length lows)) (Zpos span) in
  let coarse := map (fun i => map2 on_grid lows (place i)) rows in
  {| sifted := rows; grid_lows := lows; grid_span := span;
     packed_columns := map (fun j => pack (map (fun c => nth j c 0) coarse)) (seq 0 (length lows));
     packed_squares := pack (map (fun c => inner c c) coarse);
     packed_ones := pack (map (fun _ => 1) coarse) |}.

(** Up to [wanted] of the rows, evenly spaced. *)
Definition sample (wanted : Z) (rows : list nat) : list nat :=
  let n := Z.of_nat (length rows) in
  let taken := Z.min wanted n in
  map (fun k => nth (Z.abs_nat (Z.of_nat k * n / taken)) rows 0%nat) (seq 0 (Z.abs_nat taken)).

(** The grid is twice as wide as a sample, so that a few outliers do not make it coarse. *)
Definition make_sieve (columns : nat) (place : nat -> list Z) (rows : list nat) : sieve :=
  let points := map place (sample (Z.min 64 (Z.sqrt (Z.of_nat (length rows)) + 2)) rows) in
  let values := map (fun j => map (fun x => nth j x 0) points) (seq 0 columns) in
  let lows := map (fun column => fold_left Z.min column (nth 0 column 0)) values in
  let spread := maximum (map2 (fun low column => fold_left Z.max column low - low) lows values) in
  sieve_on (map (fun low => low - spread / 2) lows) (Z.to_pos (2 * spread)) place rows.

(** A bound on the squared distance on the grid, for points whose squared Euclidean distance is at
    most [squared]. Rounding adds less than 1 to each gap, and for any positive t
    (g + 1)^2 <= (1 + 1/t) g^2 + (1 + t). This t is about the best. *)
Definition after_rounding (columns top span squared : Z) : Z :=
  let exact := squared * (top * top) / (span * span) + 1 in
  let t := Z.sqrt (exact / columns) + 1 in
  (t + 1) * exact / t + (t + 1) * columns.

(** Each row's squared Euclidean distance from the point [u] of the grid, packed. *)
Definition packed_squared (u : list Z) (s : sieve) : Z :=
  inner u u * packed_ones s - 2 * inner u (packed_columns s) + packed_squares s.

(** The sum of what each of a row's gaps from [u] has beyond [slack], packed. *)
Definition packed_beyond (slack : Z) (u : list Z) (s : sieve) : Z :=
  let cut_down := above_half (length (sifted s)) in
  let base := (2 ^ 31 - slack) * packed_ones s in
  sum (map2 (fun a column => let gaps := column - a * packed_ones s in
                             cut_down (base + gaps) + cut_down (base - gaps)) u (packed_columns s)).

Definition in_30_bits (n : Z) : Z := Z.max 0 (Z.min (2 ^ 30) n).

(** The rows whose lanes of [distances] are at most [bound]. *)
Definition at_most (bound distances : Z) (s : sieve) : list nat :=
  flagged ((2 ^ 31 + in_30_bits bound) * packed_ones s - distances) (sifted s).

(** The rows that, stretched by [factor], may be at most [limit] apart from [v]. *)
Definition sift (m : metric) (factor : positive) (v : list Z) (limit : Z) (s : sieve) : list nat :=
  let columns := length (grid_lows s) in
  let top := grid_top columns in
  let span := Zpos (factor * grid_span s) in
  let u := map2 (coarsen top span) (stretch factor (grid_lows s)) v in
  match m with
  | Euclidean => at_most (after_rounding (Z.of_nat columns) top span limit) (packed_squared u s) s
  | Manhattan => at_most (limit * top / span) (packed_beyond 1 u s) s
  | Chebyshev => at_most 0 (packed_beyond (in_30_bits (limit * top / span + 1)) u s) s
  | Hamming => at_most limit (packed_beyond 0 u s - packed_beyond 1 u s) s (* 1 for each gap but 0 *)
  | Cosine | InnerProduct | Jaccard => sifted s
  end.

(** ** Lanes *)

(** [pack] for numbers of any size, which is linear. *)
Definition lanes (l : list Z) : Z := fold_right (fun a n => a + 2 ^ 32 * n) 0 l.

Lemma lanes_cons a l : lanes (a :: l) = a + 2 ^ 32 * lanes l.
Proof. reflexivity. Qed.

Lemma inner_cons a v b w : inner (a :: v) (b :: w) = a * b + inner v w.
Proof. reflexivity. Qed.

Lemma pack_lanes {A} (f : A -> Z) l :
  (forall a, In a l -> 0 <= f a < 2 ^ 32) -> pack (map f l) = lanes (map f l).
Proof.
  induction l as [| a l IH]; intros H; [easy |]. cbn [map].
  rewrite lanes_cons, <- IH by auto with datatypes. unfold pack. cbn [fold_right].
  now rewrite Z.mod_small by auto with datatypes.
Qed.

Lemma flagged_lanes {A} (f : A -> Z) l : (forall a, In a l -> 0 <= f a < 2 ^ 32) ->
  flagged (lanes (map f l)) l = filter (fun a => 2 ^ 31 <=? f a) l.
Proof.
  induction l as [| a l IH]; intros H; [easy |]. cbn [map flagged filter].
  rewrite lanes_cons, Z.mul_comm, Z.mod_add, Z.div_add, Z.mod_small, Z.div_small, Z.add_0_l, IH;
    auto with datatypes; easy.
Qed.

Lemma above_half_lanes {A} (f : A -> Z) l : (forall a, 0 <= f a < 2 ^ 32) ->
  above_half (length l) (lanes (map f l)) = lanes (map (fun a => Z.max 0 (f a - 2 ^ 31)) l).
Proof.
  intros H. induction l as [| a l IH]; [easy |]. cbn [map length above_half].
  now rewrite !lanes_cons, (Z.mul_comm _ (lanes _)), Z.mod_add, Z.div_add, Z.mod_small, Z.div_small,
    Z.add_0_l, IH.
Qed.

(** Proves an equation between sums of multiples of lanes over [l], one lane at a time. *)
Ltac by_lanes l := clear; induction l; [cbn [map lanes fold_right] | cbn [map]; rewrite !lanes_cons]; lia.

Lemma all_entries (c : list Z) : map (fun j => nth j c 0) (seq 0 (length c)) = c.
Proof. induction c; [easy |]. cbn [length seq map]. rewrite <- seq_shift, map_map. cbn. now f_equal. Qed.

(** If [F] does to a packed column what [f] does to each entry, then so does their sum over columns. *)
Lemma sum_lanes (F f : Z -> Z -> Z) (c : nat -> list Z) columns rows u :
  let column j := lanes (map (fun i => nth j (c i) 0) rows) in
  (forall i, In i rows -> length (c i) = columns) ->
  (forall a j, In a u -> F a (column j) = lanes (map (fun i => f a (nth j (c i) 0)) rows)) ->
  sum (map2 F u (map column (seq 0 columns))) = lanes (map (fun i => sum (map2 f u (c i))) rows).
Proof.
  intros column Hc HF.
  rewrite (map_ext_in _ (fun i => sum (map2 f u (map (fun j => nth j (c i) 0) (seq 0 columns)))) rows)
    by (intros i <-%Hc; now rewrite all_entries).
  generalize (seq 0 columns). induction u as [| a u IH]; intros [| j js];
    cbn [map map2 sum fold_right]; [by_lanes rows.. |].
  fold (sum (map2 F u (map column js))). rewrite HF, IH by auto with datatypes. unfold sum. by_lanes rows.
Qed.

Definition beyond (slack : Z) (u c : list Z) : Z :=
  sum (map2 (fun a b => Z.max 0 (Z.abs (a - b) - slack)) u c).

Lemma beyond_cons slack a u b c :
  beyond slack (a :: u) (b :: c) = Z.max 0 (Z.abs (a - b) - slack) + beyond slack u c.
Proof. reflexivity. Qed.

Lemma beyond_bounded slack : 0 <= slack -> forall u c, 0 <= beyond slack u c <= apart Euclidean u c.
Proof.
  intros Hslack. induction u as [| a u IH]; intros [| b c]; try easy. specialize (IH c).
  unfold apart in *. cbn [map2]. rewrite beyond_cons, size_cons. cbn [term]. generalize (a - b). nia.
Qed.

Lemma apart_cons m a v b w : apart m (a :: v) (b :: w) =
  match m with Chebyshev => Z.max (term m (a - b)) (apart m v w) | _ => term m (a - b) + apart m v w end.
Proof. apply size_cons. Qed.

Lemma apart_expanded : forall u c, length u = length c ->
  apart Euclidean u c = inner u u - 2 * inner u c + inner c c.
Proof.
  induction u as [| a u IH]; intros [| b c] [=]; [easy |].
  rewrite apart_cons, !inner_cons, IH by easy. cbn [term]. lia.
Qed.

(** ** The grid *)

Section Grid.
  Variables top span : Z.
  Hypotheses (top_sign : 0 <= top) (span_sign : 0 < span).
  Notation on_grid := (map2 (coarsen top span)).

  Lemma coarsen_clamps low a : coarsen top span low a = Z.max 0 (Z.min top ((a - low) * top / span)).
  Proof. unfold coarsen. cbv zeta. set (c := _ / _). destruct (Z.ltb_spec c 0), (Z.ltb_spec top c); lia. Qed.

  Lemma grid_entry : forall lows x j, 0 <= nth j (on_grid lows x) 0 <= top.
  Proof.
    induction lows as [| low lows IH]; intros [| a x] [| j]; cbn [map2 nth]; auto; try lia.
    rewrite coarsen_clamps. lia.
  Qed.

  Lemma grid_square : forall lows x,
    0 <= inner (on_grid lows x) (on_grid lows x) <= Z.of_nat (length lows) * (top * top).
  Proof.
    induction lows as [| low lows IH]; intros [| a x]; try (change (inner _ _) with 0; nia).
    cbn [map2 length]. rewrite inner_cons. specialize (IH x).
    pose proof (grid_entry [low] [a] 0%nat) as H. cbn [map2 nth] in H. nia.
  Qed.

  Lemma grid_distance : forall lows v x,
    apart Euclidean (on_grid lows v) (on_grid lows x) <= Z.of_nat (length lows) * (top * top).
  Proof.
    induction lows as [| low lows IH]; intros [| a v] [| b x]; try (change (apart _ _ _) with 0; nia).
    cbn [map2 length]. rewrite apart_cons, Nat2Z.inj_succ, Z.mul_succ_l, Z.add_comm. cbn [term].
    apply Z.add_le_mono; [apply IH |]. rewrite <- Z.abs_square.
    apply Z.square_le_mono_nonneg; rewrite ?coarsen_clamps; lia.
  Qed.

  Lemma grid_hamming : forall lows v x, let gaps slack := beyond slack (on_grid lows v) (on_grid lows x) in
    0 <= gaps 0 - gaps 1 <= apart Hamming v x.
  Proof.
    induction lows as [| low lows IH]; intros v x; [| destruct v as [| a v], x as [| b x]];
      try (split; [easy | apply size_nonnegative]).
    specialize (IH v x). cbv beta zeta in *. cbn [map2]. rewrite !beyond_cons, apart_cons. cbn [term].
    destruct (Z.eq_dec a b) as [-> |]; lia.
  Qed.

  Lemma grid_gap low a b :
    Z.abs (coarsen top span low a - coarsen top span low b) * span <= Z.abs (a - b) * top + span.
  Proof.
    rewrite !coarsen_clamps.
    pose proof (Z.div_mod ((a - low) * top) span). pose proof (Z.mod_pos_bound ((a - low) * top) span).
    pose proof (Z.div_mod ((b - low) * top) span). pose proof (Z.mod_pos_bound ((b - low) * top) span).
    set (p := (a - low) * top / span) in *. set (q := (b - low) * top / span) in *.
    transitivity (Z.abs (p - q) * span); [apply Z.mul_le_mono_nonneg_r; clear - top_sign span_sign; lia |].
    rewrite <- (Z.abs_eq span), <- (Z.abs_eq top), <- !Z.abs_mul by lia. lia.
  Qed.

  Lemma grid_euclidean t : 0 < t -> forall lows v x,
    t * (span * span) * apart Euclidean (on_grid lows v) (on_grid lows x) <=
    (t + 1) * (apart Euclidean v x * (top * top) + t * (span * span) * Z.of_nat (length lows)).
  Proof.
    intros Ht. induction lows as [| low lows IH]; intros v x;
      pose proof (size_nonnegative Euclidean (map2 Z.sub v x) : 0 <= apart Euclidean v x) as Hs;
      [| destruct v as [| a v], x as [| b x]];
      try (change (apart Euclidean _ _) with 0 at 1; rewrite Z.mul_0_r;
           repeat first [apply Z.add_nonneg_nonneg | apply Z.mul_nonneg_nonneg]; lia).
    cbn [map2 length]. rewrite !apart_cons, Nat2Z.inj_succ. cbn [term]. specialize (IH v x). clear Hs.
    pose proof (grid_gap low a b) as H. rewrite <- (Z.abs_square (a - b)), <- (Z.abs_square (_ - _)).
    set (c := Z.abs (coarsen _ _ _ _ - _)) in *. assert (0 <= c) by apply Z.abs_nonneg.
    apply Z.square_le_mono_nonneg, (Z.mul_le_mono_nonneg_l _ _ t) in H; [| lia | now apply Z.mul_nonneg_nonneg; lia].
    pose proof (Z.square_nonneg (Z.abs (a - b) * top - t * span)) as Hsquare.
    revert H Hsquare. generalize (Z.abs (a - b)). clearbody c. intros. lia.
  Qed.

  Lemma after_rounding_spec lows v x squared : apart Euclidean v x <= squared ->
    apart Euclidean (on_grid lows v) (on_grid lows x) <= after_rounding (Z.of_nat (length lows)) top span squared.
  Proof.
    intros H%(Z.mul_le_mono_nonneg_r _ _ (top * top)); [| nia]. unfold after_rounding. cbv zeta.
    assert (Hspan : 0 < span * span) by nia.
    pose proof (Z.mul_succ_div_gt (squared * (top * top)) _ Hspan) as Hexact. rewrite <- Z.add_1_r in Hexact.
    set (exact := _ / _ + 1) in *. set (t := Z.sqrt _ + 1).
    assert (Ht : 0 < t) by (pose proof (Z.sqrt_nonneg (exact / Z.of_nat (length lows))); lia).
    pose proof (grid_euclidean t Ht lows v x) as Hgrid. clearbody t exact.
    rewrite <- Z.div_add by lia. apply Z.div_le_lower_bound, (Z.mul_le_mono_pos_l _ _ _ Hspan); [easy |].
    assert ((t + 1) * (apart Euclidean v x * (top * top)) <= (t + 1) * (span * span * exact))
      by (apply Z.mul_le_mono_nonneg_l; lia).
    lia.
  Qed.

  Lemma grid_manhattan : forall lows v x,
    span * beyond 1 (on_grid lows v) (on_grid lows x) <= apart Manhattan v x * top.
  Proof.
    induction lows as [| low lows IH]; intros v x; pose proof (size_nonnegative Manhattan (map2 Z.sub v x)) as Hs;
      [| destruct v as [| a v], x as [| b x]]; try (change (beyond _ _ _) with 0; unfold apart; nia).
    cbn [map2]. rewrite beyond_cons, apart_cons. cbn [term]. specialize (IH v x). clear Hs.
    pose proof (grid_gap low a b). pose proof (Z.mul_nonneg_nonneg _ _ (Z.abs_nonneg (a - b)) top_sign).
    apply Z.max_case; lia.
  Qed.

  Lemma grid_chebyshev limit slack : Z.min top (limit * top / span + 1) <= slack -> forall lows v x,
    apart Chebyshev v x <= limit -> beyond slack (on_grid lows v) (on_grid lows x) = 0.
  Proof.
    intros Hslack. induction lows as [| low lows IH]; intros [| a v] [| b x]; try easy.
    cbn [map2]. rewrite beyond_cons, apart_cons. cbn [term]. intros [Hgap ->%IH]%Z.max_lub_iff.
    apply (Z.mul_le_mono_nonneg_r _ _ top top_sign) in Hgap. pose proof (grid_gap low a b).
    set (gap := Z.abs (coarsen _ _ _ _ - _)) in *.
    assert (gap <= top) by (unfold gap; rewrite !coarsen_clamps; clear - top_sign; lia).
    assert (gap - 1 <= limit * top / span) by (apply Z.div_le_lower_bound; lia). lia.
  Qed.
End Grid.

Lemma grid_top_spec columns :
  0 <= grid_top columns /\ Z.of_nat columns * (grid_top columns * grid_top columns) <= 2 ^ 30 /\
  grid_top columns <= 2 ^ 30.
Proof.
  destruct columns as [| columns]; [easy |]. unfold grid_top. set (w := Z.of_nat _).
  assert (Hw : 0 < w) by lia. pose proof (Z.mul_div_le (2 ^ 30) w Hw).
  destruct (Z.sqrt_spec (2 ^ 30 / w)) as [? _]; [now apply Z.div_pos |].
  pose proof (Z.sqrt_nonneg (2 ^ 30 / w)). nia.
Qed.

Lemma grid_stretched top span factor : forall lows x,
  map2 (coarsen top (Zpos (factor * span))) (stretch factor lows) (stretch factor x) =
  map2 (coarsen top (Zpos span)) lows x.
Proof.
  intros lows x. rewrite !stretch_spec. revert x. induction lows as [| low lows IH]; intros [| a x]; try easy.
  cbn [map map2]. rewrite IH. unfold coarsen.
  now rewrite <- Z.mul_sub_distr_l, <- Z.mul_assoc, Pos2Z.inj_mul, Z.div_mul_cancel_l.
Qed.

(** ** The sieve *)

(** Packing is linear, so a sum of packed columns is the packing of each row's sum. *)
Section Packed.
  Variables (lows : list Z) (span : positive) (place : nat -> list Z) (rows : list nat).
  Hypothesis rows_fit : forall i, In i rows -> length (place i) = length lows.
  Notation s := (sieve_on lows span place rows).
  Notation top := (grid_top (length lows)).
  Notation c i := (map2 (coarsen top (Zpos span)) lows (place i)).

  Lemma coarse_length i : In i rows -> length (c i) = length lows.
  Proof. intros ?%rows_fit. rewrite map2_length. lia. Qed.

  Lemma coarse_entry i j : 0 <= nth j (c i) 0 <= 2 ^ 30.
  Proof.
    destruct (grid_top_spec (length lows)) as (Htop & _ & ?).
    pose proof (grid_entry top (Zpos span) Htop lows (place i) j). lia.
  Qed.

  Lemma ones_lanes : packed_ones s = lanes (map (fun _ => 1) rows).
  Proof. cbn [sieve_on packed_ones]. now rewrite map_map, pack_lanes. Qed.

  Lemma columns_lanes :
    packed_columns s = map (fun j => lanes (map (fun i => nth j (c i) 0) rows)) (seq 0 (length lows)).
  Proof.
    apply map_ext. intros j. rewrite map_map. apply pack_lanes. intros i _. pose proof (coarse_entry i j). lia.
  Qed.

  Lemma packed_squared_spec u : length u = length lows ->
    packed_squared u s = lanes (map (fun i => apart Euclidean u (c i)) rows).
  Proof.
    intros Hu. unfold packed_squared. rewrite ones_lanes, columns_lanes. unfold inner at 2.
    rewrite (sum_lanes Z.mul Z.mul (fun i => c i)); [| exact coarse_length | intros a j _; by_lanes rows].
    cbn [sieve_on packed_squares]. rewrite map_map, pack_lanes.
    - rewrite (map_ext_in (fun i => apart Euclidean u (c i)) _ rows
                 (fun i Hi => apart_expanded u (c i) (eq_trans Hu (eq_sym (coarse_length i Hi))))).
      unfold inner. by_lanes rows.
    - intros i _. destruct (grid_top_spec (length lows)) as (Htop & ? & _).
      pose proof (grid_square top (Zpos span) Htop lows (place i)). lia.
  Qed.

  Lemma packed_beyond_spec slack u : 0 <= slack <= 2 ^ 30 -> (forall a, In a u -> 0 <= a <= 2 ^ 30) ->
    packed_beyond slack u s = lanes (map (fun i => beyond slack u (c i)) rows).
  Proof.
    intros Hslack Hu. unfold packed_beyond. cbv zeta. rewrite ones_lanes, columns_lanes.
    apply (sum_lanes _ _ (fun i => c i)); [exact coarse_length |]. intros a j Ha%Hu.
    cbn [sieve_on sifted]. set (ones := lanes (map (fun _ => 1) rows)). set (column := lanes (map _ rows)).
    replace (_ + (column - _)) with (lanes (map (fun i => 2 ^ 31 - slack + (nth j (c i) 0 - a)) rows))
      by (subst ones column; by_lanes rows).
    replace (_ - (column - _)) with (lanes (map (fun i => 2 ^ 31 - slack - (nth j (c i) 0 - a)) rows))
      by (subst ones column; by_lanes rows).
    rewrite !above_half_lanes by (intros i; pose proof (coarse_entry i j); lia).
    clear - Hslack. induction rows; [easy |]. cbn [map]. rewrite !lanes_cons. lia.
  Qed.

  Lemma at_most_spec bound (distance : nat -> Z) (wanted : nat -> bool) :
    (forall i, 0 <= distance i <= 2 ^ 30) -> (forall i, wanted i = true -> distance i <= bound) ->
    filter wanted (at_most bound (lanes (map distance rows)) s) = filter wanted rows.
  Proof.
    intros Hrange Hwanted. unfold at_most. rewrite ones_lanes. cbn [sieve_on sifted].
    replace (_ - _) with (lanes (map (fun i => 2 ^ 31 + in_30_bits bound - distance i) rows)) by by_lanes rows.
    unfold in_30_bits. rewrite flagged_lanes, filter_comm by (intros i _; specialize (Hrange i); lia).
    apply filter_all. intros i [_ ?%Hwanted]%filter_In. specialize (Hrange i). apply Z.leb_le. lia.
  Qed.

  Lemma sift_on_grid m factor v limit (wanted : nat -> bool) : length v = length lows ->
    (forall i, wanted i = true -> apart m v (stretch factor (place i)) <= limit) ->
    filter wanted (sift m factor v limit s) = filter wanted rows.
  Proof.
    intros Hv Hwanted. unfold sift. cbv zeta. change (grid_lows s) with lows. change (grid_span s) with span.
    destruct (grid_top_spec (length lows)) as (Htop & Hfits & Hsmall). set (u := map2 _ (stretch _ _) v).
    assert (Hlows : length (stretch factor lows) = length lows) by now rewrite stretch_spec, map_length.
    assert (Hu : length u = length lows) by (unfold u; rewrite map2_length; lia).
    assert (Hentries : forall a, In a u -> 0 <= a <= 2 ^ 30).
    { intros a (j & _ & <-)%(In_nth _ _ 0).
      pose proof (grid_entry top (Zpos (factor * span)) Htop (stretch factor lows) v j). unfold u. lia. }
    assert (Hfar : forall i, 0 <= apart Euclidean u (c i) <= 2 ^ 30).
    { intros i. split; [apply size_nonnegative |]. unfold u.
      now rewrite <- (grid_stretched _ span factor), grid_distance, Hlows. }
    assert (Hbeyond : forall slack i, 0 <= slack -> 0 <= beyond slack u (c i) <= 2 ^ 30)
      by (intros slack i H; pose proof (beyond_bounded slack H u (c i)); specialize (Hfar i); lia).
    assert (Hbits : forall n, 0 <= in_30_bits n <= 2 ^ 30) by (unfold in_30_bits; lia).
    destruct m; [| | | | easy..]; rewrite ?packed_squared_spec, ?packed_beyond_spec by easy; cycle 3.
    { replace (_ - _) with (lanes (map (fun i => beyond 0 u (c i) - beyond 1 u (c i)) rows)) by by_lanes rows.
      apply at_most_spec; intros i; [| intros ?%Hwanted];
        pose proof (grid_hamming top (Zpos (factor * span)) (stretch factor lows) v (stretch factor (place i))) as E;
        cbv beta zeta in E; rewrite grid_stretched in E; fold u in E;
        pose proof (Hbeyond 0 i); pose proof (Hbeyond 1 i); lia. }
    all: (apply at_most_spec; [intros i; first [apply Hfar | apply Hbeyond; (easy || apply Hbits)] |]);
      intros i H%Hwanted; unfold u; rewrite <- (grid_stretched _ span factor).
    - rewrite <- Hlows at 3. now apply after_rounding_spec.
    - apply Z.div_le_lower_bound; [easy |]. rewrite grid_manhattan by easy. now apply Z.mul_le_mono_nonneg_r.
    - rewrite grid_chebyshev with (limit := limit); try easy. unfold in_30_bits. lia.
  Qed.
End Packed.

(** The sieve loses no row that is within the limit. *)
Lemma sift_complete m factor v limit place rows (wanted : nat -> bool) :
  (forall i, In i rows -> length (place i) = length v) ->
  (forall i, wanted i = true -> apart m v (stretch factor (place i)) <= limit) ->
  filter wanted (sift m factor v limit (make_sieve (length v) place rows)) = filter wanted rows.
Proof.
  intros Hrows Hwanted. unfold make_sieve. cbv zeta. set (span := Z.to_pos _). set (lows := map _ (map _ _)).
  assert (Hv : length v = length lows) by (unfold lows; now rewrite !map_length, seq_length).
  apply sift_on_grid; try easy. now rewrite <- Hv.
Qed.
